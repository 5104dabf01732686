from vicinal.methods.co_training import pseudo_labelled

METHOD = pseudo_labelled(
    "self-training", "A GCN with extra labels from a first GCN, for very few labels", False, 66.1
)
