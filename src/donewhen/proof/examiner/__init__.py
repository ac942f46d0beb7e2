"""The examiner is a second agent. It writes tests for the objective without seeing the work, and can be answered.

examine.py holds the steps in order.
"""
