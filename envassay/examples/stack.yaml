# These are example values for an invented block, plinth and arm. Nothing was measured.
mass: {value: 0.12, range: [0.08, 0.16], unit: kg, method: example}
friction: {value: 0.9, range: [0.7, 1.1], method: example}
objects:
  plinth:
    mass: {value: 0.3, range: [0.25, 0.35], unit: kg, method: example}
    friction: {value: 0.8, range: [0.6, 1.0], method: example}
grip_force: {value: 20, unit: N, method: example}
accept_proposals: true
