# Every method of Tannenwald et al. on the same events. docs/dihiggs.md says how to make `sim`.
analysis: dihiggs
luminosity: 3000 /fb
systematics: [0]
preset: paper
folds: 3
include: sim
samples:
  hh_4b: {cross_section: 12.4 fb}
learners:
  - xgboost
  - xgboost_forest
  - cuts
  - dense_network
  - kmeans
  - {name: kmeans_pca, learner: kmeans, params: {pca: true}}
  - autoencoder
  - {name: autoencoder_1%, learner: autoencoder, params: {contamination: 1%}}
  - {name: autoencoder_10%, learner: autoencoder, params: {contamination: 10%}}
  - {name: cnn3, learner: cnn, params: {image_layers: 3, features: []}}
  - {name: cnn3_high_level, learner: cnn, params: {image_layers: 3}}
  - {name: cnn5, learner: cnn, params: {features: []}}
  - {name: cnn5_high_level, learner: cnn}
  # At the paper's widths an epoch takes a minute.
  - {learner: efn, params: {epochs: 5}}
  - {learner: pfn, params: {epochs: 5}}
