//! How a reader answers a request.

use std::fmt;

use super::Text;
use crate::wire::macros::{codes, parameters};

parameters! {
    /// Whether a request was carried out. Displays as the reason and the path to the fault.
    LlrpStatus "LLRPStatus" = 287 (code: StatusCode, description: Text) {
        field_error: Option<FieldError>,
        parameter_error: Option<ParameterError>,
    }
    /// A field that was refused, counted from 0.
    FieldError = 288 (field: u16, code: StatusCode)
    /// A parameter that was refused, and the fault inside it.
    ParameterError = 289 (parameter_type: u16, code: StatusCode) {
        field_error: Option<FieldError>,
        parameter_error: Option<Box<ParameterError>>,
    }
}

codes! {
    /// An outcome. `M_` is about a message, `P_` a parameter, `A_` a field and `R_` the reader.
    StatusCode: u16 as 16 {
        SUCCESS = 0,
        M_PARAMETER_ERROR = 100, M_FIELD_ERROR = 101, M_UNEXPECTED_PARAMETER = 102,
        M_MISSING_PARAMETER = 103, M_DUPLICATE_PARAMETER = 104, M_OVERFLOW_PARAMETER = 105,
        M_OVERFLOW_FIELD = 106, M_UNKNOWN_PARAMETER = 107, M_UNKNOWN_FIELD = 108,
        M_UNSUPPORTED_MESSAGE = 109, M_UNSUPPORTED_VERSION = 110, M_UNSUPPORTED_PARAMETER = 111,
        M_UNEXPECTED_MESSAGE = 112,
        P_PARAMETER_ERROR = 200, P_FIELD_ERROR = 201, P_UNEXPECTED_PARAMETER = 202,
        P_MISSING_PARAMETER = 203, P_DUPLICATE_PARAMETER = 204, P_OVERFLOW_PARAMETER = 205,
        P_OVERFLOW_FIELD = 206, P_UNKNOWN_PARAMETER = 207, P_UNKNOWN_FIELD = 208,
        P_UNSUPPORTED_PARAMETER = 209,
        A_INVALID = 300, A_OUT_OF_RANGE = 301,
        R_DEVICE_ERROR = 401,
    }
}

impl LlrpStatus {
    /// Whether the request was carried out.
    pub fn is_success(&self) -> bool {
        self.code == StatusCode::SUCCESS
    }
}

impl fmt::Display for LlrpStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "status {} ({})", self.code.0, self.code)?;
        if !self.description.as_bytes().is_empty() {
            write!(f, " {:?}", self.description)?;
        }
        let mut field = self.field_error.as_ref();
        let mut parameter = self.parameter_error.as_ref();
        while let Some(error) = parameter {
            write!(f, " > parameter {} ({})", error.parameter_type, error.code)?;
            field = error.field_error.as_ref().or(field);
            parameter = error.parameter_error.as_deref();
        }
        field.map_or(Ok(()), |error| {
            write!(f, " > field {} ({})", error.field, error.code)
        })
    }
}
