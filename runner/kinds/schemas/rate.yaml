description: The `rate` of events per unit of exposure, with Poisson counts.
data_options: [file, where, by, groups, over, missing, missing_values, skip_rows, exact_labels, sheet, separator, decimal, thousands, encoding, unit, reduce, adjust_for]
properties:
  prior:
    description: >-
      A non-negative distribution, `posterior(ID)` or `jeffreys` (the default). With groups, it
      may be a mapping of label to prior.
    type: [string, number, object]
    additionalProperties: {description: One prior., type: [string, number]}
  data:
    description: "`events`, with their `exposure`. Omit `data` to summarise the prior."
    type: object
    properties:
      events: {description: "Events: a count, a list or a column.", type: [number, string, array]}
      exposure:
        description: The time, area or number of words over which the events were counted. The default is 1 per row.
        type: [number, string, array]
    additionalProperties: false
  better: {$ref: "#/definitions/better"}
  contrast: {$ref: "#/definitions/contrast"}
  method: {$ref: "#/definitions/method"}
  grid: {$ref: "#/definitions/grid"}
  draws: {$ref: "#/definitions/draws"}
  axes: {$ref: "#/definitions/axes"}
