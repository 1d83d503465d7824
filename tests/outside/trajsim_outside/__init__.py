"""A package of plug-ins that uses only the public names of trajsim."""
