# Trains on corpus.txt, writes vectors.bin, and embeds the `title` column of products.parquet.
#
#   python -m apache_beam.yaml.main --yaml_pipeline_file=pipelines/train_and_embed.yaml --runner=FnApiRunner

pipeline:
  transforms:
    - type: ReadCorpus
      config:
        paths: corpus.txt

    - type: Word2Vec
      input: ReadCorpus
      config:
        store: model
        size: 100
        sample: 1e-3
        tokenizer: unicode
        check:
          min_words: 100

    - type: WriteVectors
      input: Word2Vec
      config:
        path: vectors.bin

    - type: ReadFromParquet
      config:
        path: products.parquet

    - type: EmbedText
      input:
        rows: ReadFromParquet
        model: Word2Vec
      config:
        column: title
        version_column: version

    - type: WriteToParquet
      input: EmbedText
      config:
        path: embedded/products

providers:
  - include: providers.yaml
