"""Code that runs inside a check's command, copied to a temporary folder as `donewhen_hooks`.

It runs under the project's own Python or node, so it uses nothing but their standard libraries.
"""
