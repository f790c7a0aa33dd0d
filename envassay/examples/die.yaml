# These are example values for an invented die and hand. Nothing was measured.
mass: {value: 0.08, range: [0.06, 0.1], unit: kg, method: example}
friction: {value: 0.8, range: [0.7, 0.9], method: example}
accept_proposals: true
