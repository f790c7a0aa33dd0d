# These are example values for an invented cabinet and arm. Nothing was measured.
mass: {value: 5, range: [4, 6], unit: kg, method: example}
friction: {value: 0.9, range: [0.7, 1.1], method: example}
grip_force: {value: 40, unit: N, method: example}
accept_proposals: true
