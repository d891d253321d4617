description: Power and sample size. It gives the probability of meeting a decision rule at each size.
required: [decide, trials, truths]
properties:
  prior:
    description: >-
      The analysis prior: a distribution on [0, 1], `jeffreys` or `posterior(ID)`; the default is beta(1, 1). With
      `groups`, it may be a mapping of label to prior.
    type: [string, number, object]
    additionalProperties: {description: One prior., type: [string, number]}
  groups:
    description: "The labels of two groups, such as `[A, B]`. The rule then uses `p[A]` and `p[B]`."
    type: array
    items: {description: A group's label., type: [string, number, boolean]}
  decide:
    description: The decision rule, written as in `expect`, such as `P(p > 0.2) > 0.95`.
    type: string
  trials:
    description: "The sample sizes to evaluate, per group: a number, a list, or `{from: 10, to: 80, step: 5}`."
    if: {type: [object, array]}
    then: {$ref: "#/definitions/range"}
    else: {description: One size., type: [number, string]}
  truths:
    description: "Named scenarios for the true `p`, such as `hoped for: 0.4`."
    type: object
    minProperties: 1
    additionalProperties:
      description: >-
        A number, a distribution (a design prior), or `posterior(ID)`. With `groups`, one for each:
        `{A: 0.10, B: 0.12}`.
      type: [string, number, object]
      additionalProperties: {description: One group's truth., type: [string, number]}
  power:
    description: The target probability of meeting the rule. The default is 0.8.
    type: [number, string]
