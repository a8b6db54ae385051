"""SASL, JAAS files, key stores and TLS contexts."""
