format: jb-book
root: book/index
parts:
  - caption: The graph
    numbered: 1
    chapters:
      - file: book/chapters/leaves
      - file: book/chapters/grad-fn
      - file: book/chapters/backward
  - caption: What backward remembers
    numbered: 1
    chapters:
      - file: book/chapters/saved-tensors
      - file: book/chapters/version-counters
      - file: book/chapters/views
      - file: book/chapters/optimizer
  - caption: Stopping gradients
    numbered: 1
    chapters:
      - file: book/chapters/no-grad
      - file: book/chapters/detach
  - caption: Large models
    numbered: 1
    chapters:
      - file: book/chapters/checkpointing
      - file: book/chapters/freezing
  - caption: Reference
    chapters:
      - file: book/guide/whygrad
      - file: book/guide/glossary
