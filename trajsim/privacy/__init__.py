"""The private release, its ledger, and the audit. See docs/privacy.md."""
