"""Approvals, write limits and the audit log, as admins and owners use them."""
