"""One server's core: orders each connection's requests, and joins the state to Zab."""
