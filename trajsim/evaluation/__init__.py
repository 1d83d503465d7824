"""How real a model's trips are: metrics, baselines, the utility study and the report."""
