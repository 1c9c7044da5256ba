analysis: trilepton
luminosity: 3000 /fb
systematics: [0.1]
folds: 2
learners: [{learner: lightgbm, params: {n_estimators: 5, num_leaves: 4, min_child_samples: 5}}]
regions: {low: [10 < m_sfos < 50]}
samples:
  wino: {role: signal, files: [wino.root], cross_section: 0.5 fb}
  wz: {role: background, files: [wz.root], cross_section: 55.41 fb}
