"""Where labelled tracks come from: data sets, LabelMe, synthetic scenes and augmentation."""
