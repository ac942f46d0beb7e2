"""What a copy needs for each toolchain. To add one, write a function `needs` and list it in `surroundings.TOOLS`."""
