"""What the Python tests share. conftest.py offers most of it as fixtures."""
