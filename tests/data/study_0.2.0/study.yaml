analysis: table
luminosity: 3000 /fb
systematics: [0.1]
folds: 2
features: [a, b, sum]
define: {sum: a + b}
preselection: [noise > -2]
groups: {bkg: {systematic: 5%}}
fit: true
regions: {corner: [a > 1, b > 1]}
learners:
  - {learner: xgboost, params: {n_estimators: 5, max_depth: 2}}
  - {learner: dense_network, params: {layers: 1, nodes: 4, epochs: 30, learning_rate: 0.05}}
  - cuts
samples:
  sig: {role: signal, files: sig.parquet, weight: w}
  bkg: {role: background, files: bkg.parquet, weight: w}
