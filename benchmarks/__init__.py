"""Speed beside the reference implementations. Run one with `python -m benchmarks NAME`."""
