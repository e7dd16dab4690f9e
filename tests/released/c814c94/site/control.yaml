{block.main.7: '{"by":"developer","time":"2027-01-01T06:31:04Z","message":"Ask the organizers."}', pause: '{"by":"developer","time":"2027-01-01T06:31:02Z","message":"Back
    on Monday."}', pause.reviewed: '{"by":"developer","time":"2027-01-01T06:31:03Z","message":""}'}
