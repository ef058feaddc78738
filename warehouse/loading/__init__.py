"""The set logic of a load, in SQL. `load.Load` names the steps and their order."""
