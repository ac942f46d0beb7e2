"""`report.html`: one page on how a goal stands, which needs no server, no network and no script."""
