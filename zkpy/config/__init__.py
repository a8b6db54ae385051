"""zoo.cfg, myid, -D flags and membership lines, turned into one frozen Config."""
