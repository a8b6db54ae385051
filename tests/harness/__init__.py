"""Real server processes and a raw client, for the system tests, the interop tests and the benchmarks."""
