# These are example values for an invented crate, floor and rover. Nothing was measured.
mass: {value: 4, range: [3, 5], unit: kg, method: example}
friction: {value: 0.5, range: [0.4, 0.6], method: example}
layout: {positions: [[-0.5, 0], [0.5, 0.55], [0.55, -0.6]], method: example}
accept_proposals: true
