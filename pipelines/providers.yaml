# The transforms of beam-w2v for Beam YAML. Keep a copy beside a pipeline, and include it from there.
- type: python
  config: {}
  transforms:
    ReadCorpus: beam_w2v.transforms.read.ReadCorpus
    Sessionize: beam_w2v.transforms.sessions.Sessionize
    LearnPhrases: beam_w2v.transforms.yaml.LearnPhrases
    ApplyPhrases: beam_w2v.transforms.yaml.ApplyPhrases
    WritePhrases: beam_w2v.transforms.phrases.WritePhrases
    Word2Vec: beam_w2v.transforms.yaml.Word2Vec
    WriteVectors: beam_w2v.transforms.write.WriteVectors
    WriteVocabulary: beam_w2v.transforms.write.WriteVocabulary
    WriteClasses: beam_w2v.transforms.write.WriteClasses
    EmbedText: beam_w2v.transforms.yaml.EmbedText
    EmbedTokens: beam_w2v.transforms.yaml.EmbedTokens
    NearestNeighbors: beam_w2v.transforms.yaml.NearestNeighbors
    ToVectorRows: beam_w2v.transforms.yaml.ToVectorRows
    ReadVectors: beam_w2v.transforms.yaml.ReadVectors
    WriteVectorRows: beam_w2v.transforms.vector_rows.WriteVectorRows
