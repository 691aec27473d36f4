//! Putting parts after those that they read.

/// Every node after the nodes that it needs, and otherwise in the given order. Where needs form a
/// circle, its nodes go to `on_circle`, each needing the next, and the last need is ignored.
pub fn after_needs(needs: &[Vec<usize>], mut on_circle: impl FnMut(&[usize])) -> Vec<usize> {
    #[derive(Clone, Copy)]
    enum Mark {
        New,
        OnPath(usize),
        Done,
    }
    let mut marks = vec![Mark::New; needs.len()];
    let mut next_need = vec![0; needs.len()];
    let (mut order, mut path) = (Vec::with_capacity(needs.len()), Vec::new());
    for root in 0..needs.len() {
        if matches!(marks[root], Mark::New) {
            marks[root] = Mark::OnPath(0);
            path.push(root);
        }
        // Without recursion, since a chain may be as long as the file.
        while let Some(&node) = path.last() {
            let Some(&need) = needs[node].get(next_need[node]) else {
                marks[node] = Mark::Done;
                order.extend(path.pop());
                continue;
            };
            next_need[node] += 1;
            match marks[need] {
                Mark::New => {
                    marks[need] = Mark::OnPath(path.len());
                    path.push(need);
                }
                Mark::OnPath(depth) => on_circle(&path[depth..]),
                Mark::Done => {}
            }
        }
    }
    order
}
