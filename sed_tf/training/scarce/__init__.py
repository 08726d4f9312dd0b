"""Learning from few or incomplete labels: tags, partial labels and unlabelled audio."""
