"""The reports. Each is written once, in Markdown, for both the dashboard and report.html."""
