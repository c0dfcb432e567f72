"""What each of the usual rivals claims, for readers who know only its name."""

RIVALS = {
    "hierarchical": "People learn the machine's form and the rate of blickets. Each group has its own prior.",
    "no_transfer": "People reason from the latest phase's events, and carry nothing over from earlier ones.",
    "non_hierarchical": "No event matters, not even in the test: each group has one mean for each question.",
    "one_prior": "The hierarchical model, with the same prior for all groups.",
    "same_mean": "The hierarchical model; groups' priors differ only in their spread.",
    "different_mean": "The hierarchical model; groups' priors differ only in their means.",
    "tempered_adult": "Everyone has the adults' prior, and other groups hold flatter beliefs.",
    "adult_noise": "Everyone has the adults' prior, and other groups sometimes guess.",
    "adult_yes_bias": "Everyone has the adults' prior, and other groups lean toward yes or no.",
    "activation_rate": "An object is judged by how often the machine activated with it.",
    "rescorla_wagner": "An object is judged by an association that prediction errors strengthen or weaken.",
    "joint": "Learners infer both what has the property and how the sample was drawn.",
    "random_only": "Learners assume that the sample was drawn from the whole box.",
    "selective_only": "Learners assume that the sample was drawn only from what has the property.",
    "fresh_choice": "Learners assume that the way of drawing was chosen afresh for each draw.",
}
