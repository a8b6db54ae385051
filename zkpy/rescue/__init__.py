"""Backing a server up, and making an ensemble anew from a backup or from its one survivor."""
