description: Bayes' rule over a list of named hypotheses.
required: [hypotheses]
properties:
  hypotheses:
    description: "Each hypothesis by name: `cold: {prior: 0.1, likelihood: 0.9}`."
    type: object
    minProperties: 1
    additionalProperties:
      description: A hypothesis's `prior`, with its `likelihood` or `model`.
      type: object
      additionalProperties: false
      properties:
        prior:
          description: Its prior probability. Omit it from all hypotheses to make them equally probable.
          type: [number, string]
        likelihood:
          description: >-
            The probability of the data under this hypothesis, or a mapping of observations to their
            probabilities.
          type: [number, string, object]
          minProperties: 1
          additionalProperties:
            description: The probability of this observation.
            type: [number, string]
        model:
          description: The id of an analysis whose marginal likelihood is this hypothesis's likelihood.
          type: string
  observed:
    description: "What was observed: a list such as `[cough, not fever]`, or counts such as `{heads: 7}`."
    type: [array, object, string]
    items: {description: "An observation's name, optionally preceded by `not`.", type: [string, number, boolean]}
    additionalProperties: {description: How many times it was seen., type: [number, string]}
  exhaustive:
    description: >-
      Whether one of the hypotheses must be true. With `true`, the priors are normalised to sum to
      1. By default the list is exhaustive if its priors sum to 1.
    type: boolean
  method:
    description: Bayes' rule on a list is always exact.
    enum: [auto, exact]
