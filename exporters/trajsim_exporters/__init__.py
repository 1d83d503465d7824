"""The exporters that come with trajsim. Each is found through the `trajsim.exporters` entry points."""
