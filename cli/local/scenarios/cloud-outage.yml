description: The functions stay down, so the execution dies. In the cloud, watch closes such a run.
interruptions:
  - { step: assess, kind: unreachable }
  - { step: halt, kind: unreachable }
