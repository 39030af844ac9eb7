"""The local page, where people see and steer what their agents remember."""
