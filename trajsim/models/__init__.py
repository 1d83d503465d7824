"""The generative models, and the parts they share."""
