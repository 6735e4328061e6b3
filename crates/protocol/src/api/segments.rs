//! Operations on segments, and tus. Segments lie in no folder, so a token that is held to one reaches none.

use crate::*;

operations! {
    /// Lists segments, by name.
    LIST_SEGMENTS: GET "/v1/segments", ReadAll.query::<PageQuery>().list::<Segment>();
    /// Makes an empty segment.
    CREATE_SEGMENT: PUT "/v1/segments/{name}", WriteAll.reply::<Segment>().status(&[201]);
    /// Describes a segment.
    GET_SEGMENT: GET "/v1/segments/{name}", ReadAll.reply::<Segment>();
    /// Deletes a segment for good.
    DELETE_SEGMENT: DELETE "/v1/segments/{name}", WriteAll.status(&[204]);
    /// Writes up to 4 MiB. Bytes that are there already must be equal. Safe to repeat.
    WRITE_SEGMENT: PUT "/v1/segments/{name}/data", WriteAll.query::<WriteQuery>().takes_bytes(SEGMENT_BYTES).reply::<Segment>();
    /// Reads up to 4 MiB. The request must have `Accept: application/octet-stream`.
    READ_SEGMENT: GET "/v1/segments/{name}/data", ReadAll.query::<ReadQuery>().gives_bytes(SEGMENT_BYTES);
    /// Refuses further writes. Safe to repeat.
    SEAL_SEGMENT: POST "/v1/segments/{name}/seal", WriteAll.reply::<Segment>();
    /// Allows writes again. Safe to repeat.
    UNSEAL_SEGMENT: POST "/v1/segments/{name}/unseal", WriteAll.reply::<Segment>();
    /// Drops the bytes before an offset. Safe to repeat.
    TRUNCATE_SEGMENT: POST "/v1/segments/{name}/truncate", WriteAll.body::<Truncation>().reply::<Segment>();
    /// Appends a sealed segment, which then ceases to exist. After a 202, repeat it to learn how it ended.
    CONCAT_SEGMENT: POST "/v1/segments/{name}/concat", WriteAll.body::<Concat>().reply::<Segment>().status(&[200, 202]);
    /// Starts an upload that makes a file of a sealed segment.
    PUBLISH_SEGMENT: POST "/v1/segments/{name}/publish", WriteAll.idempotent().body::<Publish>().reply::<UploadStatus>().status(&[202]);

    /// Starts an upload, as tus 1.0 says.
    CREATE_TUS_UPLOAD: POST "/v1/tus", Upload.takes_bytes(TUS_BYTES).status(&[201]);
    /// Tells a tus upload's offset.
    HEAD_TUS_UPLOAD: HEAD "/v1/tus/{id}", Upload;
    /// Appends up to 4 MiB to a tus upload.
    PATCH_TUS_UPLOAD: PATCH "/v1/tus/{id}", Upload.takes_bytes(TUS_BYTES).status(&[204]);
    /// Terminates a tus upload.
    DELETE_TUS_UPLOAD: DELETE "/v1/tus/{id}", Upload.status(&[204]);
}
