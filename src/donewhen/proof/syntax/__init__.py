"""What source and test files say, read with tree-sitter. Pure functions of a path and its bytes."""
