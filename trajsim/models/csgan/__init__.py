"""CSGAN (Zhang, Lin, Takagi, Cao, Shahabi and Xiong): whole days by transport mode. See docs/csgan.md."""
