"""Estimating a model's parameters from people's answers. It knows a model only through `models.bound`
and `models.likelihood`.

A fit finds the *coefficients* x that maximise the log posterior

    Σ_patterns count · log Σ_nodes weight · Π_terms p(term | parameters(x), node)
        - Σ_coefficients ((x - centre) / spread)² / 2

A *term* is one distinct answer to one item. A *pattern* is the terms that one person gave, and its *count* is how
many people gave just those. A *node* is one way that a person can be (see `models.variation`). So a bootstrap
resample, a training fold and a simulated replicate are each just another *set* of counts, and all are fitted at once.

From the answers to the estimate:

    dataset        the answers as arrays, in an order that depends on no name and no row order
    design_matrix  from coefficients to each group's parameters; defines *subgroup*, *knot* and *block*
    cells          observed and predicted means, as tables show them
    patterns       sets of answers as counts of patterns
    objective      the log likelihood, or least squares, and its derivatives; defines *problem*
    differences    stencils: the points at which derivatives are taken
    optimisers     damped Newton ascent and compass search, for many problems at once
    search         multistart search, with the prior added

From there to what users call:

    checks         `misfit_p`, leverages and the design effect, from simulated replicates; AIC and BIC
    intervals      the bootstrap and the profile likelihood
    observed       the cells and their differences as they were observed, with intervals that assume no model
    estimates      the tables of parameters, cells and differences
    people         the table of each person's kind and parameters
    fit, fitted    `fit`, and the `Fit` that it returns, with its file
    sources        `load_model`: a model from a name, a file or a fit
    folds          splits for cross-validation
    equivalence    finding models that cannot differ on a study
    compare        `compare`, by k-fold cross-validation
    proposal       a mixture of t distributions, fitted to a posterior
    mcmc           the independence sampler and Hamiltonian Monte Carlo
    posterior      `posterior`
"""
