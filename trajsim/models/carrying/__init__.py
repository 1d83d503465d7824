"""A segment on another network: its costs and times after a scheme, and its traffic within a district."""
