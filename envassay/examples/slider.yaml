# These are example values for an invented block, smoother than the one that is picked. Nothing was measured.
mass: {value: 0.12, range: [0.08, 0.16], unit: kg, method: example}
friction: {value: 0.4, range: [0.3, 0.5], method: example}
grip_force: {value: 20, unit: N, method: example}
accept_proposals: true
