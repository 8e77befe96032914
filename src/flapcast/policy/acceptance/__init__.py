"""Whether the links of a new pod may go into service: `flapcast accept`."""
