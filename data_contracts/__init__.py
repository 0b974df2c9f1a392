"""Great Expectations suites for the feeds, the release and drift, and the gate that applies them.

An expectation's description is the reason that a failing row is given.
"""
