"""Pictures, figures and the site's HTML report."""
