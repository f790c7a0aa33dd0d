# This is an example value for an invented floor. Nothing was measured.
friction: {value: 0.8, range: [0.6, 1.0], method: example}
accept_proposals: true
