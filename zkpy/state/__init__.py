"""The replicated state: the leader prepares writes into transactions, and every server applies them."""
