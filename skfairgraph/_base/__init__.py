"""The base classes, which ``skfairgraph.base`` makes public."""
