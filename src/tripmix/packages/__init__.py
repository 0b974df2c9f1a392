"""Package lists: scorers behind one interface, and the shelf that turns scores into lists."""
