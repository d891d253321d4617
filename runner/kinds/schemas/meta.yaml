description: >-
  A random-effects meta-analysis. The studies' true effects `theta` are normal with mean `mu` and
  standard deviation `tau`.
data_options: [file, where, by, groups, over, missing, missing_values, skip_rows, exact_labels, sheet, separator, decimal, thousands, encoding]
required: [prior]
properties:
  prior:
    description: >-
      The priors of `mu` and `tau`, such as `{mu: flat, tau: halfnormal(0.5)}`. They depend on the
      scale of the estimates, so there is no default.
    type: object
    required: [mu, tau]
    properties:
      mu: {description: "The prior of the mean effect: `flat`, or a normal.", type: [string, number]}
      tau:
        description: >-
          The prior of the between-study standard deviation: any non-negative distribution, such as
          halfnormal(0.5), or point(0) for a common-effect model.
        type: [string, number]
    additionalProperties: false
  measure:
    description: >-
      The effect size measure, for the treated arm against the control arm. A ratio is analysed as its
      natural log and a correlation as Fisher's z. The forest plot shows each on its own scale.
    enum: [risk_ratio, odds_ratio, risk_difference, mean_difference, hedges_g, correlation]
  data:
    description: >-
      For each study, named by `by` or `groups`: `estimate` and `se`; or each arm's events and
      size; or each arm's mean, standard deviation and size; or `r` and `n`.
    type: object
    properties:
      estimate: {description: "Each study's estimate: a number, a list or a column.", type: [number, string, array]}
      se: {description: "Its standard error: a number, a list or a column.", type: [number, string, array]}
      r: {description: "The study's correlation.", type: [number, string, array]}
      n: {description: "The sample size of that correlation.", type: [number, string, array]}
      treated_events: {description: "The treated arm's count of events.", type: [number, string, array]}
      treated_n: {description: "The treated arm's size.", type: [number, string, array]}
      treated_mean: {description: "The treated arm's mean.", type: [number, string, array]}
      treated_sd: {description: "The treated arm's standard deviation.", type: [number, string, array]}
      control_events: {description: "The control arm's count of events.", type: [number, string, array]}
      control_n: {description: "The control arm's size.", type: [number, string, array]}
      control_mean: {description: "The control arm's mean.", type: [number, string, array]}
      control_sd: {description: "The control arm's standard deviation.", type: [number, string, array]}
    additionalProperties: false
  method: {$ref: "#/definitions/method"}
  grid: {$ref: "#/definitions/grid"}
  draws: {$ref: "#/definitions/draws"}
  axes: {$ref: "#/definitions/axes"}
