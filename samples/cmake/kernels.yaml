# Eight variants behind two C functions, sum_relu and sum_square. Each picks by its `rows` and `width` arguments.
format: 1
kernels:
  - name: sum_{activation}
    file: row_sum.tl
    select: [width]
    bindings:
      activation: [relu, square]
      width: [128, 512]
    variants:
      - when: rows <= 256
        bindings: {block_rows: 1}
      - bindings: {block_rows: 8}
