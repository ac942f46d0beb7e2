"""What a copy needs for each toolchain. Each file has a function `needs`."""
