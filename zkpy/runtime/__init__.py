"""Sockets, timers, threads and signals: the asyncio shell around a replica."""
