name: rivals
description: Two jobs write at once.
metrics:
  most_notes: {label: Notes, better: higher, headline: true, phase: race}
