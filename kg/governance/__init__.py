"""The users' models and policies, approval rules, write limits, proposals and the audit log."""
